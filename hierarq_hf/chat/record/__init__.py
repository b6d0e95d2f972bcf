"""What is taken from a video once, for every question: glances, pictures and sentences."""
