"""From users' tables, subtitles and recognisers' output to conversations."""
