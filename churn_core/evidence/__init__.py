"""Churn, significance and the promotion gate."""
