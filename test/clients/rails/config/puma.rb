# Like the file that Rails generated up to 7.1, this reads a minimum too. Puma reads WEB_CONCURRENCY itself.
most = ENV.fetch("RAILS_MAX_THREADS", 5)
threads ENV.fetch("RAILS_MIN_THREADS", most), most
bind "tcp://#{ENV.fetch("ADDRESS")}"
