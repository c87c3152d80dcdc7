"""The exports of sensors, pumps and apps. Most are a short description in `catalogue`."""
