"""The compiled side of the engine. Nothing here checks bounds: the planner sizes and checks everything first."""
