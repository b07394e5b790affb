<?xml version="1.0"?><basket size="2"><pear/>ripe &amp; green</basket>
