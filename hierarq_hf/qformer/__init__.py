"""The paper's model: its modulators, Q-Formers and streams."""
