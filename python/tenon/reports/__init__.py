"""Shows results to people: text, progress, charts and pages."""
