"""What every call needs: checks, threads, memory, progress and the choice of routes."""
