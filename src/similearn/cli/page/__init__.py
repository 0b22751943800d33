"""The report: a trial on held-out rows, and the page that shows it."""
