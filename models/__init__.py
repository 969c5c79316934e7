"""The networks and the text embedding. They know nothing of data, ranks or runs."""
