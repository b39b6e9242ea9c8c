"""Photos to region features. Paddle is loaded only for the networks that need it."""
