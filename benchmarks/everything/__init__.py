"""Every command and public Python call, on a tiny input, a large one, and one ten times as large."""
