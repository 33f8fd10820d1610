"""The linkages other than single."""
