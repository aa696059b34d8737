# frozen_string_literal: true

#: () -> String
def handler
  "Hello from Ruby\n"
end
