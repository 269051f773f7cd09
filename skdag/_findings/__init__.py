"""What is reported about a graph once it is found: strengths, evidence and diagnostics."""
