"""The page that runs the detector and the pose network in a browser."""
