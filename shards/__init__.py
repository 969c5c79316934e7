"""From raw videos to WebDataset tars with an index, and from those to training batches."""
