"""The report: its statistics, figures and page."""
