--- The parts that listen to the host whatever is on screen. Load this before connecting.
require('kanna.state')
require('kanna.documents')
require('kanna.findings')
require('kanna.news')
require('kanna.reload')
require('kanna.chat')
require('kanna.jobs.list')
require('kanna.review')
