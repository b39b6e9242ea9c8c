"""The frozen text and vision towers of SigLIP and SigLIP 2. On a CPU they run without Paddle."""
