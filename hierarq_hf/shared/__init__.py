"""What the models of both families share: answers, evidence, and the processors' inputs."""
