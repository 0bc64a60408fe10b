"""One reader for each data set's layout. Points come out counted from 0, at the first pixel's centre."""
