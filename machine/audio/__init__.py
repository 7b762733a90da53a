"""Audio systems: city classifiers on MFCC features, and speech recognition."""
