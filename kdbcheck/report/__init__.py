"""Human-readable and machine-readable reports, with one module per format."""
