"""What a site decides and records across studies: its policy, approvals, spending and history."""
