"""What training does with fitted models: adopt, combine, rename and store them. `runtime` predicts with them."""
