"""The CI gate: its rules, its reports, and a project's history."""
