"""A first plan from a saver's answers, which come from a terminal or from flags."""
