-- A Pandoc filter for every page. It turns markup that JupyterLab can show into callouts, captions and anchors, links
-- public names to the reference, mends accents, and puts a study's results before its code.

local entries = {}
for line in io.lines(quarto.project.directory .. "/reference/api/00_index.md") do
  local name, page, anchor = line:match("^%[`(.-)`%]%((.-)%.md(#.-)%)")
  if name then
    entries[name] = quarto.project.offset .. "/reference/api/" .. page .. ".html" .. anchor
  end
end

local function leave(element)
  return element, false
end

local anchored = {}

-- Where a cell shows `def name` or `class name`, a link can lead to #code-name.
local function anchor(block)
  for line in block.text:gmatch("[^\n]+") do
    local id = line:match("^def ([%w_]+)") or line:match("^class ([%w_]+)")
    if id and not anchored[id] then
      anchored[id] = true
      block = pandoc.Div(block, { id = "code-" .. id })
    end
  end
  return block
end

-- Links name a section as JupyterLab does, #The-encoder, where Pandoc has #the-encoder. One whose title is a name in the
-- code leads on to that definition.
local function retarget(link)
  local page, section = link.target:match("^(.-)#(.+)$")
  if page and page:match("^[^:]*%.ipynb$") or page == "" and quarto.doc.input_file:match("%.ipynb$") then
    local id = link.title == "" and pandoc.read("# " .. section).blocks[1].identifier or "code-" .. link.title
    link.target, link.title = page .. "#" .. id, ""
    return link
  end
end

-- A heading of the reference has its anchor on a span inside it.
local function adopt(header)
  local span = header.content[1]
  if #header.content == 1 and span.t == "Span" and span.identifier ~= "" then
    return pandoc.Header(header.level, span.content, { id = span.identifier })
  end
end

-- The element of this kind that is all of a paragraph, if there is one.
local function sole(kind, block)
  return block and block.t == "Para" and #block.content == 1 and block.content[1].t == kind and block.content[1]
end

-- A quotation that opens with a bold line is a callout with that title.
local function callout(quote)
  local title = sole("Strong", quote.content[1])
  if title then
    quote.content:remove(1)
    local kind = pandoc.utils.stringify(title):match("^Warning") and "warning" or "note"
    return quarto.Callout({ type = kind, title = title.content, content = quote.content })
  end
end

-- An image's text describes it for those who can't see it, and a line in italics below it is its caption.
local function captions(blocks)
  for at = #blocks - 1, 1, -1 do
    local caption = blocks[at].t == "Figure" and sole("Emph", blocks[at + 1])
    if caption then
      local image = blocks[at].content[1].content[1]
      image.attributes["fig-alt"], image.caption = pandoc.utils.stringify(image.caption), caption.content
      blocks[at] = pandoc.Figure(pandoc.Plain(image), { pandoc.Plain(caption.content) })
      blocks:remove(at + 1)
    end
  end
  return blocks
end

-- A report is raw HTML. Its figure becomes an image of Pandoc's, so that it too enlarges on a tap.
local function lift(raw)
  local first, last = raw.text:find("<img%s[^>]*>")
  if raw.format == "html" and first then
    local image = pandoc.read(raw.text:sub(first, last), "html").blocks[1].content[1]
    image.attributes["fig-alt"], image.caption = pandoc.utils.stringify(image.caption), {}
    image.src = image.src .. "#figure.png" -- the lightbox knows an image by the end of its address
    local rest = pandoc.RawBlock("html", raw.text:sub(last + 1))
    return { pandoc.RawBlock("html", raw.text:sub(1, first - 1)), pandoc.Para(image), table.unpack(lift(rest) or { rest }) }
  end
end

-- Pandoc writes a hat as a combining character, which Chromium stretches flat and sometimes doesn't draw at all.
-- It also raises a prime, which the font has already raised.
local function accents(maths)
  if maths.text:find("\\hat") or maths.text:find("'") then
    local html = pandoc.write(pandoc.Pandoc(pandoc.Plain(maths)), "html", { html_math_method = "mathml" })
    html = html:gsub(">\u{302}</mo>", ' stretchy="false">\u{2C6}</mo>')
    html = html:gsub("<msup>(<mi>[^<]*</mi>)<mo>′</mo></msup>", "<mrow>%1<mi>′</mi></mrow>")
    return pandoc.RawInline("html", html)
  end
end

-- A study's notebook defines its code before it runs it. The site shows the results first, and that code last.
local function results_first(page)
  local kept, code, in_code = pandoc.Blocks({}), pandoc.Blocks({}), false
  for _, block in ipairs(page.blocks) do
    if block.t == "Header" then
      in_code = block.identifier == "how-the-study-is-run" or (in_code and block.identifier ~= "results")
    end
    (in_code and code or kept):insert(block)
  end
  page.blocks = kept .. code
  return page
end

return {
  { Pandoc = results_first },
  { Blocks = captions, Header = adopt, Link = retarget },
  { CodeBlock = anchor, Math = accents, RawBlock = lift },
  {
    Pandoc = function(page)
      page.blocks = page.blocks:walk({
        traverse = "topdown",
        Header = leave,
        Link = leave,
        Strong = leave,
        Code = function(code)
          return entries[code.text] and pandoc.Link(code, entries[code.text]), false
        end,
      })
      return page
    end,
  },
  { BlockQuote = callout },
}
