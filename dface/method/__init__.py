"""The mathematics, as functions and scikit-learn estimators on NumPy arrays."""
