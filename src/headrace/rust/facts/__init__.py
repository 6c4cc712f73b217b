"""From a folder of rustc's facts to relations in memory."""
