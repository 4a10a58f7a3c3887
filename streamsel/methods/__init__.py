"""The batch methods: a `Problem` in, a `Ranking` out."""
