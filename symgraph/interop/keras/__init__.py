"""Keras and TensorFlow.js layers models, read without those frameworks."""
