# Each request and each job holds a connection for a moment.
require_relative "application"

def serve
  ActiveRecord::Base.connection.execute("SELECT pg_sleep(0.2)")
  $stdout.syswrite("served\n")
end

class Job
  include Sidekiq::Job

  def perform
    serve
    Job.perform_async
  end
end

Application.initialize!
Application.routes.draw { root to: proc { [200, {}, [serve.to_s]] } }
Sidekiq.configure_server { |config| config.on(:startup) { 20.times { Job.perform_async } } }

# Many applications query as they load. With workers, it is Puma's master that loads them.
ActiveRecord::Base.connection.execute("SELECT 1") if ENV["QUERY_AT_BOOT"]
