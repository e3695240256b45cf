"""Results and terms as text, tables and pages."""
