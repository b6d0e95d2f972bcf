"""Every call of the vision-language model."""
