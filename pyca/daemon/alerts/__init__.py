"""Telling the owner: alerts, the digest and the dead-man ping, all off the order path."""
