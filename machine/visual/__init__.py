"""Visual systems: descriptor search, image embeddings, OCR and vision-language models."""
