-- Calls the standard library's functions, and reaches the interpreter's hooks, readers, writers and continuations.

local function strings()
  local text = ("mill race, tail race"):rep(3, "; ")
  assert(text:len() == 64 and text:upper():lower() == text and text:reverse():sub(1, 4) == "ecar")
  assert(string.char(text:byte(1, 4)) == "mill" and text:find("tail", 1, true) and text:match("(%a+),"))
  for word in text:gmatch("%a+") do assert(("%q %5.2f"):format(word, #word)) end
  assert(#text:rep(500):gsub("%a+", string.upper) > 30000)
  assert(string.unpack("<i4", string.pack("<i4z", 7, "weir")) == 7 and string.packsize("i8") == 8)
  assert("7" + 1 + ("7" - 1) + "7" * 2 + "7" / 2 + "7" % 2 + "7" ^ 2 + "7" // 2 + -"7" > 0)
  local wide = utf8.char(72, 228, 8364)
  assert(utf8.len(wide) == 3 and utf8.codepoint(wide, utf8.offset(wide, 3)) == 8364)
  for _, lax in ipairs { false, true } do
    for _, code in utf8.codes(wide, lax) do assert(code > 0) end
  end
end

local function tables()
  math.randomseed(1)
  local rows = {}
  for _ = 1, 500 do table.insert(rows, math.random(1000)) end
  table.sort(rows)
  table.sort(rows, math.ult)
  table.remove(table.move(rows, 1, 10, 5))
  assert(table.pack(table.unpack(rows, 1, 3)).n == 3 and #table.concat(rows, ",") > 0)
  local proxy = setmetatable({}, { __index = rawlen, __newindex = rawset, __call = select, __eq = rawequal })
  proxy.key = proxy.absent
  assert(rawget(proxy, "key") == 0 and rawlen(proxy) == 0 and proxy ~= {} and getmetatable(proxy) and next(proxy))
  assert(select("#", tostring(proxy), tonumber("ff", 16), type(proxy)) == 3)
  for _, value in pairs(math) do
    if type(value) == "function" then value(1, 2) end
  end
end

local function coroutines()
  local closed = false
  local worker = coroutine.create(function()
    local _ <close> = setmetatable({}, { __close = function() closed = true end })
    assert(coroutine.isyieldable() and coroutine.running())
    pcall(coroutine.yield)
    xpcall(function() coroutine.yield() error("after a yield") end, debug.traceback)
    for _ in pairs(setmetatable({}, { __pairs = function() coroutine.yield() return next, {} end })) do end
    dofile("yields.lua")
    coroutine.yield()
  end)
  for _ = 1, 5 do assert(coroutine.resume(worker)) end
  assert(coroutine.status(worker) == "suspended" and coroutine.close(worker) and closed)
  assert(not pcall(coroutine.wrap(function() error {} end)))
end

local function files()
  for name, text in pairs { ["yields.lua"] = "coroutine.yield()", ["sluice.lua"] = "return 42" } do
    local file <close> = assert(io.open(name, "w"))
    assert(file:setvbuf("full") and file:write(text, "\n") and file:flush())
  end
  local file = assert(io.tmpfile())
  assert(file:write(("line\n"):rep(5000)):seek("set") and #file:read("a") == 25000 and file:seek("set"))
  for line in file:lines() do assert(line == "line") end
  assert(io.type(file) == "file" and tostring(file) and file:close() and not io.stdout:close())
  for line in io.lines("sluice.lua") do print(line) end
  io.output("notes.txt")
  assert(io.write("12 apples") and io.flush() and io.close())
  assert(io.input("notes.txt") and io.read("n") == 12)
  assert(io.popen("true"):close() and os.execute("true"))
  assert(os.rename("notes.txt", "old.txt") and os.remove("old.txt") and os.remove(os.tmpname()))
  assert(os.difftime(os.time(), 0) > os.clock() and os.date("*t") and os.setlocale() and not os.getenv("="))
end

local function chunks()
  package.path, package.cpath = "./?.lua", "./?.so"
  package.preload.gate = os.clock
  assert(require("sluice") == 42 and require("gate") and not pcall(require, "absent.module"))
  assert(package.searchpath("sluice", package.path) and not package.loadlib("./absent.so", "*"))
  assert(loadfile("sluice.lua")() == 42 and not load("return +"))
  assert(load(("return 42"):gmatch("."))() == 42)
  assert(load(string.dump(tables), "dumped", "b"))
end

local function debugging()
  local events = 0
  local function count() events = events + 1 end
  debug.sethook(count, "crl", 10)
  assert(debug.gethook() == count and debug.getinfo(1, "nSlfL") and debug.getlocal(1, 1) == "events")
  debug.sethook()
  debug.setlocal(1, 1, 0)
  debug.setupvalue(count, 1, select(2, debug.getupvalue(count, 1)))
  debug.upvaluejoin(count, 1, count, 1)
  assert(debug.upvalueid(count, 1) and debug.getregistry() and debug.getmetatable(debug.setmetatable({}, {})))
  debug.setuservalue(io.stdout, debug.getuservalue(io.stdout))
  debug.setcstacklimit(200)
  local function bottomless() return 1 + bottomless() end
  assert(not pcall(bottomless))
end

local function collector()
  warn("unheard")
  warn("@on")
  warn("in ", "two parts")
  for _, mode in ipairs { "generational", "incremental" } do
    collectgarbage(mode)
    local weak = setmetatable({}, { __mode = "kv" })
    for index = 1, 20000 do weak[index] = setmetatable({ tostring(index) }, { __gc = type }) end
    io.open("sluice.lua")
    setmetatable({}, { __gc = function() error("in a finaliser") end })
    collectgarbage("step")
    collectgarbage()
  end
  warn("@off")
end

for _, part in ipairs { strings, tables, files, coroutines, chunks, debugging, collector } do part() end
os.exit(true, true)
