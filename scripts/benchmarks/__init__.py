"""Speed and memory. Run each from the checkout, on an idle machine."""
