# A small Rails application. It prints nothing, and answers any path under /orders.
require "action_controller/railtie"

class Shop < Rails::Application
  config.root = Dir.pwd
  config.eager_load = true
  config.logger = Logger.new(nil)
  config.secret_key_base = "0" * 64
  config.hosts.clear
  routes.append { get "/orders/:id" => "orders#show" }
end

class OrdersController < ActionController::Base
  def show
    items = (1..30).map { |i| { name: "item #{i}", price: i * params[:id].to_i } }
    render inline: "<ul><% items.each do |item| %><%= tag.li(item.to_json) %><% end %></ul>",
           locals: { items: items }
  end
end

Shop.initialize!
run Shop
