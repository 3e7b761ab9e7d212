"""The tools that every agent is offered: `cron`, `monitor`, `setup_loop` and `report`."""
