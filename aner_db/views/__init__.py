"""What users hold: datasets, splits, schedules, standardizers, examples and audits."""
