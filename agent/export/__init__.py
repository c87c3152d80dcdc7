"""`vitalmend export`: what a subscriber would hold, as one table for each topic."""
