"""Tables of questions, and scoring."""
