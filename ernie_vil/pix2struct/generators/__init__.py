"""Pretraining data for Pix2Struct and MatCha, as folders of images with their targets."""
