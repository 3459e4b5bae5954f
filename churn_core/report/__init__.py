"""Formats results for people. Nothing here computes one."""
