"""Hurts workers and brokers, then checks that nothing was lost and no page was missed."""
