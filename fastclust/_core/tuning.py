"""The constants that were tuned to choose among routes, with a class for each job.

None can change a label or a merge. bench/test_routes.py shows what each route gains, and the other
sweeps show whether the choice is right on other shapes. Times are nanoseconds on one core.
"""
