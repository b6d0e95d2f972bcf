"""What a typed question asks: its kind, its subject, its options."""
