"""The application: command line, data, the loop, tracking, sweeps and reports."""
