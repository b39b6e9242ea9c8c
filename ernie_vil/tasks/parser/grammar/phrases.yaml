# Parts that the templates share, one to a line. `generating.py` explains the notation.
human: |
  <man>
  <woman>
  <person>
  <person>
being: |
  <human>
  <animal>
thing: |
  <item>
  <item>
  <food>
  <furniture>
  <vehicle>
  <seen_one>
  <seen_one>
big: |
  <building>
  <vehicle>
  <landmark>
  <furniture>
det: |
  a
  a
  the
look: |
  %1.<colour>
  %1.<colour>
  %1.<size>
  %1.<quality>
  %1.<size> (,|) %1.<colour>
  %1.<quality> (,|) %1.<colour>
  %1.<colour> and %1.<colour>
adj: |
  <look %1>
  (|||%1.<colour>)
  (||%1.<quality>)
several: |
  %1.<count>
  %1.<count>
  (some|?several|?many|a ?few|the|the)
  (|the)
  (|)
someone: |
  <det> (||%1.<manner>) %1:<human>
creature: |
  <someone %1>
  <det> (||%1.<colour>|%1.<size>|%1.<size> %1.<colour>) %1:<animal>
creatures: |
  <several %1> (|||%1.<manner>) %1:<human+pl>
  <several %1> (|||%1.<colour>|%1.<size>) %1:(<animal+pl>|<animal+pl>|<animal+pl>|<animal+pl>|<herd>)
object: |
  <det> <adj %1> %1:<thing>
objects: |
  <several %1> <adj %1> %1:<thing+pl>
  <several %1> %1:<seen_many>
anything: |
  <object %1>
  <object %1>
  <objects %1>
  <det> <adj %1> %1:<big>
subject: |
  <creature %1>
  <object %1>
  <det> <adj %1> %1:(<building>|<vehicle>)
spot: |
  <det> (||%1.<terrain>) %1:<place>
  <det> <adj %1> %1:<big>
at: |
  (on|on|in|in|near|beside|by|under|behind|at|next_to|in_front_of|above|inside|against|among|beneath)
through: |
  (across|through|along|over|into|down|up|past|toward|towards|around|on|in|from|off|onto|under|out_of)
where: |
  %1>%2:<at> <spot %2>
  %1>%2:(on|in) <det> (||%2.<terrain>) %2:<place>
# What %1 does with %2, in the singular, the plural and the participle.
does: |
  %1~%2:<moves+s> %1>%2:<through> <spot %2>
  %1~%2:<stays+s> (||||<adverb>) %1>%2:<at> <spot %2>
  %1~%2:<acts+s> <anything %2>
do: |
  %1~%2:<moves> %1>%2:<through> <spot %2>
  %1~%2:<stays> (||||<adverb>) %1>%2:<at> <spot %2>
  %1~%2:<acts> <anything %2>
doing: |
  %1~%2:<moves+ing> %1>%2:<through> <spot %2>
  %1~%2:<stays+ing> %1>%2:<at> <spot %2>
  %1~%2:<acts+ing> <anything %2>
is_placed: |
  %1~%2:(stands|sits|rests|hangs|leans) (|||<adverb>) %1>%2:<at> <spot %2>
  is %1~%2:(placed|parked|nestled|perched|positioned|mounted) %1>%2:<at> <spot %2>
  (is|is visible|can be seen) <where %1 %2>
clothing: |
  a <adj %1> %1:<garment>
  a <adj %1> %1:<garment>
  <adj %1> %1:<garments>
part: |
  (<animal_part>|<vehicle_part>|<building_part>|<item_part>)
parts: |
  (<animal_parts>|<vehicle_parts>|<building_parts>)
feature: |
  a <look %1> %1:<part>
  (|%1.<count>) <look %1> %1:<parts>
  (a %1:<part>|%1.<count> %1:<parts>)
trait: |
  %1.(long|short|curly|blond|dark|gray|brown|red|straight|wavy) %1:hair
  a (|%1.<size>|%1.<colour>) %1:<person_part>
  %1.(<colour>|<size>) %1:<person_parts>
qualities: |
  %1.(<colour>|<state>|<quality>|<size>)
  %1.(<colour>|<quality>|<size>) and %1.(<colour>|<quality>)
  %1.<colour> , %1.<colour> (,|) and %1.<colour>
hues: |
  (painted|colored|rendered|finished|bathed|awash) in (shades of|hues of|tones of|a mix of|a shade of|) %1.<colour> (|and %1.<colour>)
  a (shade of|mix of|blend of) %1.<colour> and %1.<colour>
  a %1.<colour> (color|hue|shade)
  %1.<colour> in color
plain: |
  <caption>
  <caption>
  <caption>
  <creature p> <doing p q>
  (|p.<colour>|p.<size>) p:<being> p~q:<acts+ing> (|a) q:<thing>
  (|p.<colour>|p.<size>) p:<being> p~q:<stays+ing> p>q:<at> (|q.<colour>) q:(<place>|<furniture>)
  <subject p> <where p q>
the_picture: |
  (the|the|this) <picture>
in_picture: |
  in (the|this|the given) (|||<moody>) <picture>
  (in|at) the (center|heart|middle) of <the_picture>
  (on|to) the (left|right) (|side) (of <the_picture>|of the frame|)
  in the (top|bottom|upper|lower) (left|right) (corner|) of <the_picture>
  (in the foreground|in the distance|nearby|overhead|further back|off to one side|up close)
opening: |
  <in_picture> (,|,|)
  (additionally|also|meanwhile|finally|notably|interestingly|in addition|lastly|here) ,
  (|)
  (|)
# Clauses that state no fact.
flourish: |
  , (adding|lending|bringing) (a touch of|a sense of|an element of|a hint of|a pop of|) <abstract> (|and <abstract>) to the (<picture>|composition|setting)
  , (creating|evoking|conveying|suggesting|giving off|contributing to|enhancing) (a|the) <moody> (|and <moody>) <mood>
  , (creating|evoking|conveying|providing|exuding) a (sense|feeling|air) of <abstract> (|and <abstract>)
  , (giving|lending) (the <picture>|the space|everything) a <moody> <mood>
  , which (adds|brings|lends) <abstract> to <the_picture>
  , (drawing|catching|capturing) the (viewer 's|) (eye|attention|gaze)
  , (serving|acting) as (the focal point|a backdrop|the centerpiece|a reminder of the past) (|of <the_picture>)
  , (suggesting|indicating|hinting at) (a <moody> day|a moment of <abstract>|the time of year|recent use|a special occasion)
  , a (testament to|symbol of|picture of|study in) <abstract>
  , making (it|for) (a <moody> sight|the main subject|a <moody> <picture>)
end: |
  <flourish>
  (|<in_picture>)
  (|)
  (|)
number: |
  <digit><digit><digit><digit><digit>(|<digit>|<digit><digit><digit>|<digit><digit><digit><digit>)
digit: |
  (0|1|2|3|4|5|6|7|8|9)
author: |
  (<male_name>|<female_name>) <surname>
  (<male_name>|<female_name>) <site_start><site_end>
source: |
  <site>
  <site_start><site_end>
  <site_start><site_end>
domain: |
  (www.||)<site_start><site_end>.(com|com|net|org|co.uk)
dash: |
  (-|-|-|¦|¦|–|—|:|,|•|/)
stock: |
  Stock (Photo|Photo|Image|Picture|Photography|Illustration|Vector|Footage|Video|Photos|Images)
  (Royalty Free|Royalty-Free|Free|Premium|Editorial|High Resolution|Hi-Res) (|Stock) (Photo|Image|Pictures|Vector|Photos|Clipart)
  Stock (Photos|Pictures|Illustrations) (,|&|and) (Images|Pictures|Clip Art) (|& Royalty-Free Images|and Vectors)
  (HD|4K|Desktop|Free|iPhone) (Wallpaper|Wallpapers|Download) (|2560x1440|1080p|1366x768)
  (Poster|Art|Canvas|Photographic) Print (|by <author>)
  (Photograph|Photo|Painting|Illustration|Digital Art) by <author>
  (PNG|JPG|Vector|Clipart) (Image|File|Download)
hashtags: |
  #<tag>
  #<tag> #(<tag>|<item>|<place>|<animal>|<tag><tag>)
  #(<tag>|<food>|<city>|<tag><tag>) <hashtags>
credit: |
  (Photo|Image|Picture|Photograph|Credit|Source|Photo credit|Image source|Photographer) : (<author>|<source>|<author> / <agency>|<author> for <agency>)
  (Photo|Image|Picture|Photograph|Shot|Posted|Uploaded) by <author> (|on <source>|/ <agency>|via <source>)
  (Photo|Image|Picture|) courtesy (of|) (<author>|<source>|the <name_start> <name_end> archive)
  (©|Copyright|© 2019|Copyright 2021) (<author>|<source>) (|/ <agency>|, all rights reserved)
  (via|from|found on|available at|more at) (<source>|<domain>)
  <agency> (Photo|) / <author>
suffix: |
  (|||<dash>) <stock> (|<number>|#<number>|- Image <number>) (|<dash> <source>)
  (|||<dash>) <stock> (|<number>|#<number>|- Image <number>) (|<dash> <source>)
  <dash> (<source>|<source>|<domain>)
  <dash> (<source>|<stock>) <dash> (<source>|<number>)
  <dash> (The|My|Best|Daily|) (Travel|Food|Home|Style|Nature|Pet|Garden|Design|Photo) (Blog|Magazine|Guide|News|Gallery|Tips|Journal|Shop)
  (|,|-) <credit>
  [ <credit> ]
  [ (<number>|file photo|click to enlarge|1 of 12|Download Now|cropped) ]
  <stock> - Download Image Now - <source>
  (DSC|IMG|photo|P)(-|)<number>(.jpg|.png|.jpeg|)
  (- <number>|ID <number>|@<site_start><site_end>|https://<domain>/<number>)
prefix: |
  <stock> (-|:|of|¦)
  (Free|Download|Buy|Royalty Free|Download this free|Browse) (|Stock) (Photo|Image|Picture|Pictures) (of|of|:|-)
  (File|Photo|Image|Gallery|Pictured|Photos|Caption|Figure 2|In pictures) :
  <source> (:|-|¦)
landmark_name: |
  the %1:<name_start>_<name_end>
  the %1:<name_start>_<name_end>
  the %1:<famous>
  %1:<name_start>_<name_end>
  the %1:<name_start>_<name_start>_<name_end>
  %1:<city>
  the %1:<name_start>_<name_end>
keyword: |
  %1:(<item>|<place>|<animal>|<food>|<stuff>|<landmark>|<seen_one>|<seen_many>|<human>)
shot: |
  (indoor|outdoor|eye-level|high-angle|low-angle|close-up|wide-angle|overhead|daytime|nighttime|black-and-white|sepia|candid|studio)
heading: |
  (Foreground|Background|Subject|Main subject|Setting|Details|Objects|People|Description|Location|Left|Right|Center)
quoted: |
  " (<name_start>|<tag>|<city>|Welcome|Open|Fresh) (|<name_end>|<tag>|<item>|<number>) "
# What stock sites and shops add to a caption.
jargon: |
  (copy space|with copy space|space for text|flat lay|mockup|banner|close up|studio shot|full length|high quality photo)
  (top|side|front|rear|aerial|overhead|low angle|panoramic) view
  (selective focus|soft focus|shallow depth of field|toned image|natural light|slow motion|long exposure)
  (|healthy|modern|happy) (<tag>|<abstract>|lifestyle|business|education|technology) (|and <abstract>) concept
  (EPS 10|EPS10|vector illustration|3D rendering|generative AI|AI generated)
offer: |
  Size (S|M|L|XL|XXL|<digit>|1<digit>)
  (Free|Fast|Next Day|Worldwide) (Shipping|Delivery|Returns)
  ($|£|€)<digit><digit>(|<digit>|.99|,000) (||ono|obo|each)
  (for sale|on sale|in stock|buy online|collection only|pickup only|best price|brand new|Pack of <digit>)
date: |
  <month> (|1|2)<digit> (|, 20(0|1|2)<digit>)
dateline: |
  <city> (|, <city>) - <month> (|1|2)<digit> :
