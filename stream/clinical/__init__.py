"""Rules, episodes and burden. These are pure, and serve live feeds and files alike."""
