local prices = {pear = 5, fig = 3}
for name, price in pairs(prices) do pcall(error, name:upper() .. price) end
