require "rails"
require "action_controller/railtie"
require "active_record/railtie"
require "sidekiq"

class Application < Rails::Application
  config.load_defaults 7.2
  config.eager_load = true
  config.enable_reloading = false
  config.secret_key_base = "unused"
  config.logger = Logger.new($stdout, level: :warn)
end
