"""Tools that act outside the pod. Every call is authorised afresh, journalled, and made at most once."""
