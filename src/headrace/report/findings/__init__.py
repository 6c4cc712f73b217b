"""What the reports of findings in a program share: triage, and a finding's place in each format."""
