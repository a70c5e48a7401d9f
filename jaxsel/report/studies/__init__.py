"""The tables and figures of the audit and of the studies that train models."""
